"""Arrays in, estimates out. Nothing here knows of tables or files."""
