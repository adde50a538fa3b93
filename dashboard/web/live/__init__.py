"""Pushes to open pages what changed in what they show.

A page is a list of live parts. Each renders named pieces of HTML, and names the subjects that it depends on.
A request renders them once. The page's socket, at /live plus its address, runs the same function and follows.

- Live parts with equal keys share one rendering. A key is a reader, which holds whatever depends on the
  person, so nothing personal, not even a CSRF token, may appear in what it renders.
- A socket gets a snapshot when it connects, and then only the parts and rows that changed. The first updates
  go out at once, and further ones are merged over each part's `merge_seconds`.
- The editor is in no live part, so an update cannot touch a draft. A followed log has a socket of its own.
"""
