"""The MkDocs hook. The site mirrors the repository's layout, so the same links work in both."""

import ast
import json
import re
from pathlib import Path

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
REFERENCE = {
    "bayeselm": ("Models and functions", ["bayeselm", "bayeselm.likelihoods.predictive"]),
    "likelihoods-and-kernels": ("Likelihoods and kernels", ["bayeselm.likelihoods", "bayeselm.kernels"]),
    "plots-and-data": ("Plots and data", ["bayeselm.plots", "bayeselm.audio", "bayeselm.examples"]),
}
HOOKS = {"Likelihood": "distribution parameters link is_impossible log_density pymc_distribution"}
HOOKS |= {"Kernel": "correlation parameters embed with_slope"}


def on_files(files, config):
    """MkDocs cannot take the repository's root as its folder, so its own listing is kept only for the theme."""
    found = Files([file for file in files if file.src_dir != config.docs_dir])
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"), *ROOT.glob("reports/*.md")]
    links = ((page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")))
    linked = {path for page, link in links if (path := (page.parent / link).resolve()).is_file()}
    for path in sorted({*pages, *linked}):
        name = path.relative_to(ROOT).as_posix()
        if path.suffix == ".ipynb":
            found.append(File.generated(config, name.replace(".ipynb", ".md"), content=_notebook(path)))
        else:
            found.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))
    for name, (title, modules) in REFERENCE.items():
        entries = (_entry(module, public) for module in modules for public in _exports(module))
        found.append(File.generated(config, f"reference/{name}.md", content="\n\n".join([f"# {title}", *entries])))
    return found


def on_page_markdown(markdown, **_):
    return markdown.replace(".ipynb)", ".md)")


def _exports(module):
    """Read, not imported, so that building the site needs none of the package's dependencies."""
    path = ROOT.joinpath(*module.split("."))
    if (stub := path / "__init__.pyi").is_file():
        imports = (node for node in ast.parse(stub.read_text("utf-8")).body if isinstance(node, ast.ImportFrom))
        return sorted(alias.name for node in imports if node.module for alias in node.names)
    tree = ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text("utf-8"))
    assignments = (node for node in tree.body if isinstance(node, ast.Assign))
    return next(ast.literal_eval(node.value) for node in assignments if ast.unparse(node.targets[0]) == "__all__")


def _entry(module, name):
    """Attributes are listed in their class's docstring. Of a component's methods, only the hooks are public."""
    if module in ("bayeselm.likelihoods", "bayeselm.kernels") or name == "Prior":
        option = f"members: [{', '.join(HOOKS.get(name, '').split())}]\n      inherited_members: false"
    else:
        option = 'filters: ["!^_", "!_$", "!^(mean|std|latent_std|proba|notes|extrapolated)$"]'
    return f"::: {module}.{name}\n    options:\n      {option}"


def _notebook(path):
    blocks = []
    for cell in json.loads(path.read_text("utf-8"))["cells"]:
        source = "".join(cell["source"])
        blocks.append(source if cell["cell_type"] == "markdown" else f"```python\n{source}\n```")
        blocks += map(_output, cell.get("outputs", []))
    return "\n\n".join(blocks)


def _output(output):
    data = {kind: "".join(lines) for kind, lines in output.get("data", {}).items() if not isinstance(lines, dict)}
    if "image/png" in data:
        return f'<img alt="The figure that this code draws" src="data:image/png;base64,{data["image/png"].strip()}">'
    if "text/html" in data:
        return data["text/html"].replace(' border="1" class="dataframe"', "")
    return f"```text\n{data.get('text/plain', ''.join(output.get('text', [])))}\n```"
