"""What the groups measure with: processes, peers, a scripted model and tables."""
