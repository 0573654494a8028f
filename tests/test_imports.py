import grimp

LARGEST_CIRCLE = 3


def test_no_circle_of_imports_is_large():
    """Type-only imports and those inside functions count too."""
    graph = grimp.build_graph("console", "embedded_agent", "themes", "widgets", cache_dir=None)
    needs = {module: graph.find_upstream_modules(module) for module in graph.modules}
    for module in graph.modules:
        circle = {module} | {other for other in needs[module] if module in needs[other]}
        assert len(circle) <= LARGEST_CIRCLE, sorted(circle)
