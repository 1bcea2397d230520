"""Every function and view of the reference over a whole library, and every command, through each interface.

python benchmarks/analytics.py DATA FOLDER [REGIONS ...]

The times of commands and of the plain shell include their start. The others are of a second run.
"""

import math
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from growth import SHIFT, grown, with_objects, with_spectra
from harness import MILLION, SHELL, best_seconds, data_folder, print_table, seconds, shell_times, sized

import regionsql
from regionsql.udfs.functions import ALL_FUNCTIONS, RELATIONS

PAIRS = "FROM regions a JOIN regions b USING (image_id)"
WORK = {
    "region": "SELECT region(5).area",
    "image": "SELECT image(5).width",
    "palette": "SELECT palette(['red', 'tan'], [1, 2]).self",
    "adcs_dist": "SELECT avg(adcs_dist(adcs, palette('red'))) FROM regions",
    "color_share": "SELECT count(*) FROM regions WHERE color_share(adcs, 'red') > 0.5",
    "color_share, with a tolerance": "SELECT avg(color_share(adcs, '#806040', 30)) FROM regions",
    "color_name": "SELECT color_name(color), count(*) FROM regions GROUP BY 1",
    "shades, by color_name": "SELECT color_name(color), sum(share) FROM shades GROUP BY 1",
    "texture_dist": "SELECT avg(texture_dist(texture, region(5).texture)) FROM regions",
    "mcm_dist": "SELECT avg(mcm_dist(texture, region(5).texture)) FROM regions",
    "peano_index": "SELECT max(peano_index((cx * 999)::INT, (cy * 999)::INT)) FROM regions",
    **{name: f"SELECT count(*) {PAIRS} WHERE {name}(a, b)" for name in RELATIONS},
    "outline_geometry": "SELECT count(outline_geometry(outline)) FROM regions",
    "graph_dist": "SELECT avg(graph_dist(graph, image(5).graph)) FROM images",
    "region_dist": "SELECT avg(region_dist(r, region(5))) FROM regions r",
    "similar_regions": "FROM similar_regions(5)",
    "similar_images": "FROM similar_images(5)",
}
ON_OBJECTS = {
    "object": f"SELECT object({SHIFT + 5}).area",
    "iou": "SELECT avg(iou(a, b)) FROM objects a JOIN objects b USING (image_id) WHERE a.region_id < b.region_id",
}
ON_SPECTRA = {
    "spectrum_dist": "SELECT avg(spectrum_dist(spectrum, region(5).spectrum)) FROM regions",
    "band": "SELECT avg((band(r, 'nir') - band(r, 'red')) / (band(r, 'nir') + band(r, 'red'))) FROM regions r",
    "region_dist, with spectra": "SELECT avg(region_dist(r, region(5))) FROM regions r",
    "similar_regions, with spectra": "FROM similar_regions(5)",
}
ON_KERNELS = {"graph_match": "SELECT avg(graph_match(graph, image(5).graph).score) FROM images"}
ON_PYTHON = {
    "segment": "SELECT len(segment('{photo}'))",
    "adcs_of": "SELECT adcs_of('{photo}').self",
    "graph_of": "SELECT len(graph_of('{photo}').nodes)",
    "region_of": "SELECT region_of('{photo}').area",
}
COMMANDS = {
    "info": ["info", "{library}"],
    "search": ["search", "{library}", "5"],
    "search --scene": ["search", "{library}", "--scene", "5"],
    "search --want": ["search", "{library}", "--want", "a=skyblue", "--want", "b=green", "--relation", "a above b"],
    "show": ["show", "{library}", "5", "--output", "{scratch}/5.png"],
    "ingest, of one photo": ["ingest", "{library}", "{photo}"],
    "prune --dry-run": ["prune", "{library}", "--dry-run"],
    "check": ["check", "{library}"],
    "export": ["export", "{library}", "{scratch}/export"],
    "merge": ["merge", "{scratch}/merged.duckdb", "{library}"],
}


def command(*words: object) -> float:
    line = [sys.executable, "-m", "regionsql", *map(str, words)]
    return seconds(lambda: subprocess.run(line, capture_output=True, check=words[0] != "check"))


def function_times(path: Path, work: dict[str, str]) -> list[list[str]]:
    in_shell = {name: sql for name, sql in work.items() if name not in ON_PYTHON}
    script = regionsql.build_extension()
    with regionsql.connect(path, read_only=True) as db:
        python = {name: best_seconds(lambda sql=sql: db.execute(sql).fetchall(), 1) for name, sql in work.items()}
    native = dict(zip(in_shell, shell_times(path, "", [list(in_shell.values())], script)[:, 0] / 1000, strict=True))
    rows = []
    as_commands = list(work)[: sized(None, 1)]
    for name, sql in work.items():
        times = [python[name], command("sql", path, sql) if name in as_commands else math.nan]
        if name in native:
            times.append(native[name])
        if name in WORK | ON_OBJECTS | ON_SPECTRA:
            stock = [SHELL, "-readonly", path, sql]
            times.append(seconds(lambda stock=stock: subprocess.run(stock, capture_output=True, check=True)))
        rows.append([name, *(f"{1000 * each:.0f}" for each in times)])
    return rows


def measure(data: Path, folder: Path, size: int, scratch: Path) -> None:
    path, photo = grown(data, folder, size), min((data / "vistex").glob("*/*"))
    work = WORK | ON_KERNELS | {name: sql.format(photo=photo) for name, sql in ON_PYTHON.items()}
    names = {function.name for function in ALL_FUNCTIONS if not function.needs_embeddings}
    assert names <= {*work, *ON_OBJECTS, *ON_SPECTRA}
    rows = function_times(path, work) + function_times(with_objects(data, folder, size), ON_OBJECTS)
    rows += function_times(with_spectra(data, folder, size), ON_SPECTRA)
    print_table([f"{size:,} regions, ms", "Python", "`regionsql sql`", "shell and extension", "shell"], rows)
    places = {"library": shutil.copy(path, scratch), "scratch": scratch, "photo": photo}
    times = {name: command(*(word.format(**places) for word in words)) for name, words in COMMANDS.items()}
    print_table([f"{size:,} regions", "s"], [[name, f"{each:.1f}"] for name, each in times.items()])


if __name__ == "__main__":
    data = data_folder()
    for count in map(int, sys.argv[3:] or sized([10_000, MILLION], [MILLION])):
        with tempfile.TemporaryDirectory() as folder:
            measure(data, Path(sys.argv[2]), count, Path(folder))
