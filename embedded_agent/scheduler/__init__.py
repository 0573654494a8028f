"""What Nomad would do with a draft, wave by wave. `planner` is the way in."""
