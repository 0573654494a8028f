# Small enough for any machine. In the console, raise its cores or memory and watch the plan.
job "web" {
  group "web" {
    count = 1

    network {
      port "http" {
        to = 80
      }
    }

    task "app" {
      driver = "docker"

      config {
        image = "nginx:1.28"
        ports = ["http"]
      }

      resources {
        cores  = 1
        memory = 256
      }
    }
  }
}
