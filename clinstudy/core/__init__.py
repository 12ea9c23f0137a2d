"""What every area needs: the audit trail, a study's states, stored files, and the installation's own setup."""
