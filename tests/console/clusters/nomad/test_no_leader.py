"""Two real servers, of which one is killed, so that the other has no quorum."""

from tests.support.cli import job_file, nomadtui
from tests.support.lab import Lab, wait_for
from tests.support.proxy import Proxy
from tests.support.site import Site


class Pair(Lab):
    def _start(self, name, config, wrapper):
        config = config.replace("bootstrap_expect = 1", "bootstrap_expect = 2")
        ports = super()._start(name, f'name = "first"\n{config}', wrapper)
        join = f'retry_join = ["127.0.0.1:{ports["serf"]}"]\n retry_interval = "1s"'
        joining = config.replace("server {", f"server {{\n server_join {{\n {join}\n }}")
        super()._start("second", f'name = "second"\n{joining}', wrapper)
        return ports

    def lose_quorum(self):
        self._agents[1].kill()
        wait_for(lambda: self.api("GET", "/v1/status/leader", stale=True) == "", "loss of leader")


def test_with_no_leader_it_shows_what_was_known_and_commits_nothing(tmp_path):
    with Pair() as lab, Proxy(lab.address) as proxy:
        site = Site(lab)
        site.add_node()
        site.run(site.job())
        watching = site.cluster()
        watching.watch(lambda: None)
        lab.lose_quorum()

        status = nomadtui("status", "--address", proxy.address, "--format=json").json
        assert [each["id"] for each in status["jobs"]] == [site.name]
        assert "have no leader" in status["warnings"][0]
        plan = nomadtui("plan", "--stop", site.name, "--address", proxy.address)
        assert (plan.code, "have no leader" in plan.out) == (1, True)
        refused = nomadtui(
            "apply", job_file(tmp_path), "--yes", "--force", "--address", proxy.address
        )
        assert "nothing was committed" in refused.error
        assert "have no leader" in refused.error
        assert not proxy.writes

        wait_for(lambda: watching.freshness.detail == "the servers have no leader", "word of it")
        assert watching.freshness.status == "stale"
        assert site.key in watching.state.jobs
        watching.close()
