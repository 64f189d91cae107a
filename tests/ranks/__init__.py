"""A package, so that `ranks.rank_jobs` is found from benchmarks/, which has a ranks.py of its own."""
