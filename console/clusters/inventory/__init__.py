"""What a cluster holds beside its nodes and work: variables, volumes, servers, pools and so on."""
