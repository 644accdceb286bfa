"""What every contender is asked to do, and how that is timed and checked."""
