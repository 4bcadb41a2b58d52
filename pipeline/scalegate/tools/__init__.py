"""Help with setting up a pipeline: drafting its config, and replaying its past."""
