# Publishes the siblings, caches and devices of every Linux node, once, and of each node that joins.
# To publish again after a change of hardware, run it with another value of `round`.
#
# With ACLs, first give the job's own identity the right to write node metadata:
#
#   echo 'node { policy = "write" }' |
#     nomad acl policy apply -namespace default -job publish-hardware publish-hardware -

variable "nomadtui" {
  description = "Where nomadtui is installed on the nodes."
  default     = "/usr/local/bin/nomadtui"
}

variable "round" {
  default = "1"
}

job "publish-hardware" {
  type      = "sysbatch"
  node_pool = "all"

  meta {
    round = var.round
  }

  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }

  group "publish" {
    task "publish" {
      driver = "raw_exec" # it must see the host's own /sys

      config {
        command = var.nomadtui
        args    = ["fingerprint", "--publish", "--node", "${node.unique.id}", "--yes", "--detach"]
      }

      identity {
        env = true
      }

      env {
        NOMAD_ADDR    = "unix://${NOMAD_SECRETS_DIR}/api.sock"
        NOMADTUI_HOME = "${NOMAD_TASK_DIR}"
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
