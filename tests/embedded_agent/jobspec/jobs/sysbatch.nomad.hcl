job "sysbatch" {
  type        = "sysbatch"
  datacenters = ["dc1"]

  group "sweep" {
    task "sweep" { driver = "raw_exec" }
  }
}
