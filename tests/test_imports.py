import pkgutil
import subprocess
import sys

import grimp

from console.app import views

LARGEST_CIRCLE = 3
NAMED = *views.PAGES.values(), views.COMMIT_DIALOG, views.WRITE_BACK
MAKERS = [f"{views.PACKAGE}.{each}" for each in (*(v.maker for v in views.VIEWS), *NAMED)]
VIEW_MODULES = {maker.partition(":")[0] for maker in MAKERS}


def test_no_circle_of_imports_is_large():
    """Type-only imports, those inside functions and the views that are named in text count too."""
    graph = grimp.build_graph("console", "embedded_agent", "themes", "widgets", cache_dir=None)
    for module in VIEW_MODULES:
        graph.add_import(importer=views.__name__, imported=module)
    needs = {module: graph.find_upstream_modules(module) for module in graph.modules}
    for module in graph.modules:
        circle = {module} | {other for other in needs[module] if module in needs[other]}
        assert len(circle) <= LARGEST_CIRCLE, sorted(circle)


def test_every_view_that_is_named_exists():
    assert all(callable(pkgutil.resolve_name(maker)) for maker in MAKERS)


def test_the_console_starts_without_its_views():
    program = "import sys, console.app.launch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert VIEW_MODULES.isdisjoint(loaded)
