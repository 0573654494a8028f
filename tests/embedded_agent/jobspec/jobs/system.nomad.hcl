job "system" {
  type        = "system"
  datacenters = ["dc1"]
  node_pool   = "all"

  update { stagger = "5s" }

  group "plugin" {
    restart { interval = "10m" }

    task "plugin" {
      driver = "docker"
      csi_plugin {
        id   = "disks"
        type = "node"
      }
    }
    task "tidy" {
      driver = "exec"
      lifecycle {
        hook    = "poststart"
        sidecar = true
      }
    }
  }
}
