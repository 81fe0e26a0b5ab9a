import pytest

from ratedist.support.files import atomic_write, csv_text


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")

    def interrupted():
        with atomic_write(path) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert path.read_text() == "old"
    with atomic_write(path) as scratch:
        scratch.write_text("new")
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_a_bad_place_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"), atomic_write(tmp_path / "nowhere/a"):
        pass
    with pytest.raises(IsADirectoryError, match="not a folder"), atomic_write(tmp_path):
        pass


def test_labels_stay_text_and_numbers_stay_numbers():
    text = csv_text(["=A1", "b,c"], [["@x", -0.1], ["-3", 1 / 3]])
    assert text == f"'=A1,\"b,c\"\n'@x,-0.1\n-3,{1 / 3!r}\n"
