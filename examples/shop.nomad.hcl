# Variables, two groups and a canary. Try: nomadtui plan --demo examples/shop.nomad.hcl --var replicas=12
variable "replicas" {
  type    = number
  default = 4
}

variable "release" {
  type    = string
  default = "2.4.1"
}

job "shop" {
  group "store" {
    count = var.replicas

    update {
      max_parallel = 2
      canary       = 1
      auto_revert  = true
    }

    spread {
      attribute = "${node.datacenter}"
    }

    network {
      port "http" {}
    }

    task "server" {
      driver = "docker"

      config {
        image = "example/shop:${var.release}"
        ports = ["http"]
      }

      env {
        LOG_LEVEL = "info"
      }

      template {
        destination = "local/shop.toml"
        data        = <<-EOT
          listen  = "{{ env "NOMAD_ADDR_http" }}"
          workers = 4
        EOT
      }

      resources {
        cpu    = 200
        memory = 128
      }
    }
  }

  group "sessions" {
    task "valkey" {
      driver = "docker"

      config {
        image = "valkey:8"
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
