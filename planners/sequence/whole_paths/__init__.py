"""Tool paths that are planned as a whole: those on tracks, those with a free spin, and those that may lift off."""
