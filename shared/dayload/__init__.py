"""Land each day of data in BigQuery exactly right."""

__version__ = "0.1.2"
