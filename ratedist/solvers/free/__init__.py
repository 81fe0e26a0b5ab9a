"""Free reproduction points: the search for atoms, and the proof that none is missing."""
