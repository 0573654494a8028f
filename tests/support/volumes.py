"""Volumes for tests: as a job asks for them, and on a real server."""

from tests.support.lab import wait_for


def mode(access, attachment="file-system"):
    return {"AccessMode": access, "AttachmentMode": attachment}


WRITER, SHARED = mode("single-node-writer"), mode("multi-node-multi-writer")
SOLE_WRITER = mode("single-node-single-writer")


def csi(source, access=WRITER, **more):
    """A group's fields."""
    return {"Volumes": {"v": {"Name": "v", "Type": "csi", "Source": source, **access, **more}}}


def host(source, **more):
    return {"Volumes": {"v": {"Name": "v", "Type": "host", "Source": source, **more}}}


def add_plugin(node, plugin, zone, most=9, healthy=True, **segments):
    """To a node from `make_node`."""
    topology = {"Segments": {"zone": zone, **segments}}
    info = {"ID": node["Name"], "MaxVolumes": most, "AccessibleTopology": topology}
    node["CSINodePlugins"] = {plugin: {"PluginID": plugin, "Healthy": healthy, "NodeInfo": info}}


def register_csi(lab, name, plugin, zones=(), modes=(WRITER, SHARED), namespace="default"):
    volume = {"ID": name, "Name": name, "Namespace": namespace, "ExternalID": name}
    volume |= {"PluginID": plugin, "RequestedCapabilities": list(modes)}
    if zones:
        volume["RequestedTopologies"] = {"Required": [{"Segments": {"zone": z}} for z in zones]}
    lab.api("PUT", f"/v1/volume/csi/{name}", {"Volumes": [volume]}, namespace=namespace)


def claim_csi(lab, name, job_id):
    """As the job's client would. Ending that allocation can crash the server, so let it run on."""
    (alloc,) = lab.api("GET", f"/v1/job/{job_id}/allocations")
    claim = {"VolumeID": name, "AllocationID": alloc["ID"], "NodeID": alloc["NodeID"], "Claim": 1}
    lab._rpc("CSIVolume.Claim", lab.nodes[alloc["NodeID"]], Namespace="default", **claim, **WRITER)


def register_dynamic(lab, name, node_id, modes=(WRITER, SOLE_WRITER)):
    """On a real client."""
    volume = {"Name": name, "NodeID": node_id, "HostPath": str(lab.home)}
    body = {"Volume": volume | {"RequestedCapabilities": list(modes)}}
    return wait_for(lambda: lab.api("PUT", "/v1/volume/host/register", body), name)["Volume"]["ID"]
