"""Work that uses models: compare, probe, play, survey, train."""
