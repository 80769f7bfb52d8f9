"""Work with a deployed policy: applying it to a file, gating it, renewing it, and deleting what it rests on."""
