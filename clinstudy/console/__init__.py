"""Every page that an admin or a researcher uses."""
