"""Models behind one contract, `base.Backend`: the local families, remote servers, and how they are found."""
