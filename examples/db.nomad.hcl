# The demo runs this job with half the cores and memory. Its nodes are busy, so growing it
# evicts work of a lower priority.
job "db" {
  priority = 80

  group "db" {
    count = 3

    constraint {
      attribute = "${node.class}"
      value     = "compute"
    }

    network {
      port "sql" {
        static = 5432
      }
    }

    task "pg" {
      driver = "docker"

      config {
        image = "postgres:17"
      }

      resources {
        cores  = 8
        memory = 32768

        numa {
          affinity = "require"
        }
      }
    }
  }
}
