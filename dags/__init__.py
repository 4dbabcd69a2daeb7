"""Airflow DAGs: scheduling and nothing else."""
