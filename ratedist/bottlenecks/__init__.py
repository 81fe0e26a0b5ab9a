"""The information bottleneck and its relatives."""
