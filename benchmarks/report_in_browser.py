"""Open reports in Chromium, as local files, at desktop and phone width and as printed.

It fails on a console error, a request for anything but the file, or horizontal overflow. The reports,
screenshots and PDFs go to build/reports. It needs playwright, and `chromium` on PATH.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from report_speed import candidates
from scipy.special import expit
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from workloads import print_table

import foldwise as fw

FOLDER = Path(__file__).parents[1] / "build" / "reports"
WIDTHS = {"desktop": 1280, "phone": 360, "paper": 658}  # paper: A4 less its margins
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
NAMES = [
    "<img src=x onerror=alert(1)></svg></text>",
    "$a_b$ & 5%",
    "模型 نموذج",
    "clf__learning_rate=0.1, clf__max_depth=3, clf__n_estimators=100, clf__subsample=0.5",
    "x" * 200,
]

# No table may need scrolling, and text in a figure must stay inside that figure.
OVERFLOW = """() => {
    const page = document.documentElement;
    const found = page.scrollWidth > page.clientWidth ? [`the page is ${page.scrollWidth} px wide`] : [];
    for (const text of document.querySelectorAll("svg text")) {
        const inner = text.getBoundingClientRect(), outer = text.closest("svg").getBoundingClientRect();
        if (inner.left < outer.left - 1 || inner.right > outer.right + 1) found.push(`cut off: ${text.textContent}`);
    }
    for (const table of document.querySelectorAll(".table")) {
        if (table.scrollWidth > table.clientWidth + 1) found.push(`cut off: ${table.innerText.slice(0, 30)}`);
    }
    return found;
}"""


def cases():
    rng, rows = np.random.default_rng(0), 600
    risk, patient = rng.normal(-1, 1.5, rows), np.arange(rows) // 3
    clinical = fw.from_predictions(
        np.where(rng.random(rows) < expit(risk), "readmitted", "home"),
        {name: expit(risk + rng.normal(0, noise, rows)) for name, noise in (("logistic", 0.3), ("forest", 1.0))},
        fold=patient % 5,
        groups=patient,
        metric=["roc_auc", "brier", "sensitivity@0.2"],
    )
    sales = rng.normal(size=rows)
    forecasts = {"seasonal": sales + rng.normal(size=rows), "naive": sales + rng.normal(0, np.linspace(0.8, 1.5, rows))}
    named = {name: rng.normal(10 + place, 1, 10) for place, name in enumerate(NAMES)}
    return {
        "five-scores": (fw.from_scores([8, 10, 9, 13, 10]), {}),
        "clinical": (clinical, {"by": rng.choice(["female", "male"], rows), "margin": 0.02}),
        "forecast": (fw.from_predictions(sales, forecasts, time=np.datetime64("2023-01-01") + np.arange(rows)), {}),
        "awkward-names": (fw.from_scores(named, metric="<i>cost in $", higher_is_better=False), {}),
        "200-models": (candidates(200, rows), {}),
        "centres": (fw.pool(clinical, "logistic", "forest", by=patient % 6), {}),
        **fitted_cases(rng),
    }


def fitted_cases(rng):
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    models = {f"ridge {alpha}": Ridge(alpha) for alpha in (0.01, 0.1, 1, 100)}
    onset, last_visit = rng.exponential(8 * np.exp(-20 * X["bmi"])), rng.uniform(1, 10, len(X))
    risks = {name: expit(20 * X["bmi"] + rng.normal(0, noise, len(X))) for name, noise in (("cox", 0.2), ("tree", 1))}
    outcome, fold = fw.survival(np.minimum(onset, last_visit), onset <= last_visit), np.arange(len(X)) % 5
    seeds = {
        name: {seed: y + rng.normal(0, noise, len(y)) for seed in range(3)} for name, noise in (("a", 50), ("b", 55))
    }
    panel = {"time": np.arange(len(X)) // 2, "series": np.arange(len(X)) % 2, "metric": "mase"}
    sets = {f"set {at}": fw.evaluate(models, X, y + rng.normal(0, 30, len(y)), cv=5) for at in range(12)}
    return {
        "race": (fw.evaluate(models, X, y, cv=fw.designs.race(), metric=["mse", "r2"]), {}),
        "bootstrap": (fw.evaluate(Ridge(), X, y, cv=fw.designs.bootstrap(30)), {}),
        "censored": (fw.from_predictions(outcome, risks, fold=fold, metric=["concordance", "brier@5"]), {}),
        "seeds": (fw.from_test_set(y, seeds), {}),
        "panel": (fw.evaluate(models, X, y, **panel), {}),
        "data-sets": (sets, {}),
        "added-value": (fw.added_value(Ridge(0.01), X, y, ["age", "bmi"]), {}),
    }


def problems(browser, path, screen):
    found, page = [], browser.new_page(viewport={"width": WIDTHS[screen], "height": 800})
    page.on("console", lambda message: message.type in ("error", "warning") and found.append(message.text))
    page.on("pageerror", lambda error: found.append(str(error)))
    page.on("request", lambda request: request.url != path.as_uri() and found.append(f"request: {request.url}"))
    page.emulate_media(media="print" if screen == "paper" else "screen")
    page.goto(path.as_uri())
    found += page.evaluate(OVERFLOW)
    page.screenshot(path=FOLDER / f"{path.stem}-{screen}.png", full_page=True)
    if screen == "paper":
        page.pdf(path=path.with_suffix(".pdf"), format="A4", print_background=True)
    page.close()
    return found


def main():
    if (chromium := shutil.which("chromium")) is None:
        sys.exit("There is no chromium on PATH. Install it, for example with: apt-get install chromium")
    FOLDER.mkdir(parents=True, exist_ok=True)
    lines = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        for name, (run, options) in cases().items():
            fw.report(run, path := FOLDER / f"{name}.html", **options)
            lines += [[name, screen, "; ".join(problems(browser, path, screen)) or "none"] for screen in WIDTHS]
        print(f"Chromium {browser.version}\n")
    print_table(["report", "screen", "problems"], lines)
    sys.exit(any(line[-1] != "none" for line in lines))


if __name__ == "__main__":
    main()
