"""The arithmetic: arrays in, arrays out, in nats."""
