"""The views of a cluster's `Inventory`: variables, volumes, servers, pools and so on."""
