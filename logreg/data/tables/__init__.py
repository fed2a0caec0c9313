"""Tables as people save them: finding the header, reading cells, and giving columns roles."""
