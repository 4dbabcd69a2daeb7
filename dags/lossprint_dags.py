from lossprint.dags import airflow_dags

globals().update(airflow_dags())
