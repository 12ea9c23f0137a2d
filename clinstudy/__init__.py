"""The Django project: people, storage, pages, jobs and commands."""
