"""Writers for each medium: terminal, Markdown, HTML, LaTeX and SVG."""
