"""Tables, figures and sections, and their HTML, CSV, LaTeX and Excel forms."""
