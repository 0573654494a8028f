job "service" {
  name        = "everything"
  priority    = 70
  all_at_once = true
  datacenters = ["dc1", "dc*"]
  meta        = { "a.b" = "1", empty = "" }

  ui {
    description = "Everything that a service job can say"
    link {
      label = "Home"
      url   = "https://example.com"
    }
  }

  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }
  constraint {
    attribute = "${attr.kernel.version}"
    version   = ">= 4"
  }
  affinity {
    attribute = "${meta.rack}"
    regexp    = "^r[0-9]"
  }
  spread {
    attribute = "${node.datacenter}"
    target "dc1" { percent = 60 }
  }
  update {
    max_parallel      = 2
    canary            = 1
    auto_revert       = true
    stagger           = "10s"
    progress_deadline = "20m"
  }
  migrate { max_parallel = 2 }
  reschedule { delay = "10s" }

  group "web" {
    count          = 3
    shutdown_delay = "2s"
    meta { tier = "front" }

    constraint { distinct_hosts = true }
    constraint {
      distinct_property = "${meta.rack}"
      value             = 2
    }
    update {
      auto_promote     = true
      health_check     = "task_states"
      min_healthy_time = "1s"
    }
    migrate { healthy_deadline = "2m" }
    restart {
      attempts         = 5
      mode             = "delay"
      render_templates = true
    }
    disconnect {
      lost_after = "1h"
      replace    = false
      reconcile  = "keep_original"
    }
    ephemeral_disk {
      size    = 1000
      sticky  = true
      migrate = true
    }
    scaling {
      min = 1
      max = 9
      policy {
        check "load" { query = "x" }
      }
    }
    consul { partition = "east" }

    network {
      mode     = "bridge"
      hostname = "web"
      dns {
        servers  = ["10.0.0.1"]
        searches = ["example.com"]
        options  = ["ndots:2"]
      }
      cni { args = { a = "b" } }
      port "http" { to = 8080 }
      port "admin" {
        static       = 9000
        host_network = "private"
      }
    }

    volume "data" {
      type      = "host"
      source    = "data"
      read_only = true
    }
    volume "disk" {
      type            = "csi"
      source          = "disk"
      access_mode     = "multi-node-multi-writer"
      attachment_mode = "file-system"
      mount_options {
        fs_type     = "ext4"
        mount_flags = ["noatime"]
      }
    }

    service {
      name                = "${JOB}-${TASKGROUP}"
      port                = "http"
      tags                = ["a"]
      canary_tags         = ["b"]
      enable_tag_override = true
      task                = "app"
      meta { a = "b" }
      canary_meta { a = "c" }
      tagged_addresses { wan = "10.1.1.1" }
      weights { passing = 3 }
      check_restart {
        limit = 3
        grace = "30s"
      }
      check {
        type                     = "http"
        path                     = "/health"
        method                   = "POST"
        body                     = "{}"
        interval                 = "10s"
        timeout                  = "2s"
        success_before_passing   = 2
        failures_before_critical = 3
        header { Accept = ["a", "b"] }
        check_restart { ignore_warnings = true }
      }
      check {
        name     = "script"
        type     = "script"
        command  = "/bin/true"
        args     = ["-v"]
        interval = "10s"
        timeout  = "2s"
      }
    }

    task "app" {
      driver         = "docker"
      user           = "app"
      leader         = true
      kill_signal    = "SIGINT"
      kill_timeout   = "20s"
      shutdown_delay = "1s"

      config {
        image  = "app:1"
        ratio  = 0.5
        off    = false
        none   = []
        labels = { a = 1 }
        mount { target = "/a" }
      }
      env { A = 1 }
      meta { b = true }
      restart { delay = "1s" }
      logs {
        max_files = 3
        disabled  = true
      }
      resources {
        cpu        = 250
        memory     = 256
        memory_max = 512
        secrets    = 2
        device "nvidia/gpu" {
          count = 2
          constraint {
            attribute = "${device.attr.memory}"
            operator  = ">="
            value     = "4 GiB"
          }
          affinity {
            attribute = "${device.model}"
            value     = "A100"
            weight    = -20
          }
        }
      }
      volume_mount {
        volume      = "data"
        destination = "/data"
      }
      artifact {
        source = "https://example.com/a.tgz"
        options { archive = false }
        headers { A = "b" }
      }
      artifact {
        source = "https://example.com/b.txt"
        mode   = "file"
        chown  = true
      }
      template {
        data          = "a"
        destination   = "local/a"
        change_mode   = "signal"
        change_signal = "sigusr1"
        uid           = 0
        gid           = 10
        wait {
          min = "1s"
          max = "5s"
        }
      }
      template {
        source          = "local/in"
        destination     = "local/b"
        change_mode     = "script"
        left_delimiter  = "[["
        right_delimiter = "]]"
        perms           = "600"
        splay           = "0s"
        change_script {
          command       = "/bin/reload"
          fail_on_error = true
        }
      }
      identity {
        env  = true
        file = true
      }
      identity {
        name          = "extra"
        aud           = ["example.com"]
        ttl           = "1h"
        change_mode   = "signal"
        change_signal = "sighup"
      }
      action "flush" {
        command = "/bin/flush"
        args    = ["all"]
      }
      service {
        port     = "admin"
        provider = "consul"
        identity { aud = ["consul.io"] }
        check {
          type     = "tcp"
          interval = "10s"
          timeout  = "2s"
        }
      }
    }

    task "setup" {
      driver = "exec"
      lifecycle { hook = "prestart" }
      consul {}
      resources {
        cores = 1
        numa { affinity = "none" }
      }
      secret "db" {
        provider = "nomad"
        path     = "nomad/jobs/service"
        config { namespace = "default" }
      }
    }
  }

  group "native" {
    update { max_parallel = 0 }
    network {
      mbits = 20
      port "http" {}
    }
    service {
      name      = "native"
      provider  = "nomad"
      port      = "http"
      on_update = "ignore"
      check {
        type     = "http"
        path     = "/"
        interval = "10s"
        timeout  = "2s"
      }
    }
    task "app" {
      driver = "raw_exec"
      service {
        name     = "${TASK}"
        provider = "nomad"
        address  = "10.0.0.2"
      }
    }
  }

  group "legacy" {
    max_client_disconnect = "10m"
    task "app" {
      driver = "java"
      service { name = "legacy" }
      resources {
        iops = 0
        network {
          mbits = 5
          port "http" {}
          port "db" { static = 5432 }
        }
      }
    }
  }
}
