job "connect" {
  datacenters = ["dc1"]
  meta { stage = "live" }

  group "api" {
    network {
      mode = "bridge"
      port "metrics" { to = -1 }
    }
    service {
      name = "api-${NOMAD_META_stage}"
      port = "8080"
      check {
        name     = "health"
        expose   = true
        type     = "http"
        path     = "/health"
        interval = "10s"
        timeout  = "1500ms"
      }
      connect {
        sidecar_service {
          tags                      = ["proxy"]
          disable_default_tcp_check = true
          meta { a = "b" }
          proxy {
            local_service_port = 8080
            config { protocol = "http" }
            upstreams {
              destination_name = "db"
              local_bind_port  = 5432
              datacenter       = "dc2"
              mesh_gateway { mode = "local" }
              config { connect_timeout_ms = 100 }
            }
            upstreams {
              destination_name = "cache"
              local_bind_port  = 6379
            }
            expose {
              path {
                path            = "/metrics"
                protocol        = "http"
                local_path_port = 9090
                listener_port   = "metrics"
              }
            }
          }
        }
        sidecar_task {
          user         = "envoy"
          kill_timeout = "9s"
          config { image = "envoy:1" }
          env { A = "b" }
          logs { max_files = 4 }
          resources { memory = 64 }
        }
      }
    }
    task "api" { driver = "docker" }
  }

  group "transparent" {
    network { mode = "bridge" }
    service {
      name = "transparent"
      port = "80"
      connect {
        sidecar_service {
          proxy {
            transparent_proxy { exclude_outbound_ports = [53] }
          }
        }
      }
    }
    task "app" { driver = "podman" }
  }

  group "native" {
    service {
      name = "native"
      port = "80"
      task = "app"
      connect { native = true }
    }
    task "app" { driver = "exec" }
  }

  group "ingress" {
    network {
      mode = "bridge"
      port "in" { static = 8443 }
    }
    service {
      name = "ingress"
      port = "in"
      connect {
        gateway {
          proxy { connect_timeout = "3s" }
          ingress {
            tls {
              enabled         = true
              tls_min_version = "TLSv1_2"
            }
            listener {
              port     = 8443
              protocol = "http"
              service {
                name            = "api-live"
                hosts           = ["api.example.com"]
                max_connections = 10
                request_headers {
                  add { a = "b" }
                }
              }
            }
          }
        }
      }
    }
  }

  group "terminating" {
    network { mode = "bridge" }
    service {
      name = "out"
      connect {
        gateway {
          proxy {
            envoy_gateway_bind_addresses "default" {
              address = "0.0.0.0"
              port    = 9000
            }
          }
          terminating {
            service { name = "db" }
          }
        }
      }
    }
  }

  group "mesh" {
    network {
      mode = "host"
      port "wan" {}
    }
    service {
      name = "mesh"
      port = "wan"
      connect {
        gateway {
          mesh {}
        }
        sidecar_task { driver = "exec" }
      }
    }
  }
}
