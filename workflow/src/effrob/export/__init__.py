"""`effrob export`: a project's results without its images, weights or paths."""
