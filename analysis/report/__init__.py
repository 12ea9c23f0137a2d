"""What a report is built from: tables, figures and sections, and their HTML, CSV, LaTeX and Excel forms."""
