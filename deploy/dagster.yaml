# Dagster's history in Postgres, so that the UI, the daemon and every worker share it.
storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL # postgresql+psycopg2://USER:PASSWORD@HOST/DATABASE

# Each pipeline has a pool, so its runs queue.
concurrency:
  pools: {granularity: run, default_limit: 1}
run_queue:
  dequeue_interval_seconds: 1
retention:
  schedule: {purge_after_days: 30}
  sensor:
    purge_after_days: {skipped: 1, failure: 30, success: 30}

# The UI has no login, and an agent may print a document.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
telemetry:
  enabled: false
nux:
  enabled: false
