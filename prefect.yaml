# The deployments of `hardgrasp serve`, for a work pool and its workers. See docs/guides/unattended.md.
# tests/flows/test_declarations.py checks that they agree with flows/deployments.py.
name: hardgrasp

# Workers have hardgrasp installed, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

definitions:
  pool: &pool
    name: hardgrasp
    job_variables:
      # Without this, a run's relative paths lie in a temporary folder that is deleted after it.
      working_dir: .
      env:
        DO_NOT_TRACK: "1"
        PREFECT_SERVER_ANALYTICS_ENABLED: "false"

deployments:
  - name: default
    entrypoint: hardgrasp.flows.build.build_dataset
    work_pool: *pool

  - name: nightly
    entrypoint: hardgrasp.flows.build.build_dataset
    work_pool: *pool
    parameters:
      preset: standard
      series: fresh  # Or harden.
      out: data/builds/nightly
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    # No concurrency_limit, whose slot would outlive a killed run. A series has its own lock.

  - name: default
    entrypoint: hardgrasp.flows.bench.bench_planner
    work_pool: *pool

  - name: default
    entrypoint: hardgrasp.flows.scenes.label_scenes
    work_pool: *pool

  - name: default
    entrypoint: hardgrasp.flows.train.train_planner
    work_pool: *pool

  - name: default
    entrypoint: hardgrasp.flows.improve.improve_planner
    work_pool: *pool

  - name: default
    entrypoint: hardgrasp.flows.validation.validate_functions
    work_pool: *pool

  - name: default
    entrypoint: hardgrasp.flows.validation.validate_neuroevolution
    work_pool: *pool

  - name: default
    entrypoint: hardgrasp.flows.validation.validate_step_size
    work_pool: *pool

  - name: default
    entrypoint: hardgrasp.flows.validation.validate_adversarial
    work_pool: *pool

  - name: default
    entrypoint: hardgrasp.flows.validation.validate_finding
    work_pool: *pool

  - name: default
    entrypoint: hardgrasp.flows.validation.validate_teaching
    work_pool: *pool
