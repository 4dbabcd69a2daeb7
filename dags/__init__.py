"""Airflow DAGs: scheduling and nothing else.

To load them into an Airflow, put a file with these two lines in its DAG folder:

    from lossprint.dags import airflow_dags
    globals().update(airflow_dags())
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from airflow.sdk import DAG

__all__ = ["airflow_dags"]


def airflow_dags() -> dict[str, "DAG"]:
    """All of lossprint's DAGs by their ids, with one for each file that is now in the campaigns folder."""
    # Not at the top, since Airflow imports this package for the plugin while it is itself still starting.
    from lossprint.dags import campaign, measure, results, study

    return {dag.dag_id: dag for dag in (measure.build(), study.build(), *results.build_all(), *campaign.build_all())}
