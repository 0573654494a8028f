job "batch" {
  type        = "batch"
  datacenters = ["dc1"]

  periodic {
    crons            = ["0 3 * * *", "0 15 * * *"]
    prohibit_overlap = true
    time_zone        = "Europe/Paris"
  }
  parameterized {
    meta_required = ["a"]
    meta_optional = ["b"]
  }

  group "work" {
    count                        = 0
    stop_after_client_disconnect = "1m"
    reschedule { attempts = 3 }

    task "work" {
      driver = "exec"
      dispatch_payload { file = "in.json" }
      scaling "cpu" {
        min = 100
        max = 500
        policy { cooldown = "1m" }
      }
    }
  }

  task "alone" { driver = "exec" }
}
