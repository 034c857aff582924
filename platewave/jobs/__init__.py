"""The work behind each command: from a study or data to its results, files and report."""
