from . import stale_charts, stale_pages

for path, page in stale_pages().items():
    path.write_text(page)
    print("wrote", path)
for path, chart in stale_charts().items():
    chart.draw(path)
    print("drew", path)
