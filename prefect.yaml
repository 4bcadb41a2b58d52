# Deployments for a work pool: `prefect work-pool create scalegate --type process && prefect deploy --all`.
# `prefect worker start --pool scalegate --limit 3` runs them in this folder.
# For a worker elsewhere, add a `pull` step that fetches the project.
name: weather

definitions:
  pipeline: &pipeline
    name: weather
    tags: [scalegate]
    parameters: {config: config.yaml}
    # No concurrency_limit: a crash can leak its slot for ever, and the runs take turns by themselves.
    work_pool: {name: scalegate}

deployments:
  - <<: *pipeline
    entrypoint: scalegate_flows.sweep
    schedules: [{cron: "*/15 * * * *", timezone: UTC}]
  - <<: *pipeline
    entrypoint: scalegate_flows.fit
    schedules: [{cron: "0 3 * * mon", timezone: UTC}]
  - <<: *pipeline
    entrypoint: scalegate_flows.promote
  - <<: *pipeline
    entrypoint: scalegate_flows.status
  - <<: *pipeline
    entrypoint: scalegate_flows.release
  - <<: *pipeline
    entrypoint: scalegate_flows.withdraw
  - <<: *pipeline
    entrypoint: scalegate_flows.accept
