job "vault" {
  datacenters = ["dc1"]

  vault { role = "job" }

  group "app" {
    consul {}
    service { name = "app" }

    task "inherits" {
      driver = "exec"
      service { name = "inherits" }
      template {
        data        = "{{ key \"a\" }}"
        destination = "local/a"
      }
    }
    task "own" {
      driver = "exec"
      vault {
        env           = false
        change_mode   = "signal"
        change_signal = "sigusr2"
      }
      identity {
        name = "vault_default"
        aud  = ["own"]
        ttl  = "2h"
      }
    }
  }
}
