"""A parts table, as people save it."""

from pathlib import Path

import pytest

from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.meshes.parts_table import PartFacts, facts_of

FILES = [Path("parts/bolt.stl"), Path("parts/big/Größe 2.obj")]
FACTS = [
    PartFacts(mass=0.018, friction=0.3, units="mm", split="test", licence="Acme, own"),
    PartFacts(density=7850),
]
HEADER = "file,mass,density,friction,units,split,licence\n"
CLEAN = f'{HEADER}bolt.stl,0.018,,0.3,mm,test,"Acme, own"\nGröße 2.obj,,7850,,,,\n'


def read(folder, text, files=FILES, encoding="utf-8"):
    (path := folder / "parts.csv").write_text(text, encoding)
    return facts_of(files, str(path))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("Grö", "Gro\N{COMBINING DIAERESIS}").replace("7850", '"7,850"'),
        CLEAN.replace("bolt.stl", "BOLT").replace("Größe", "parts\\big\\Größe"),
        CLEAN.replace("0.018", "18 g").replace("7850", "7.85E+03").replace(",,,,", ",-,n/a"),
        CLEAN.replace("mass", "mass\uff08g\uff09").replace("0.018", "18"),
        CLEAN.replace("Acme, own", "Acme,\N{NO-BREAK SPACE}own\0"),
        CLEAN + 'Total,9.5\n,9.5\nother.stl,1\nbolt.stl,0.018,,0.3,mm,test,"Acme, own"\n',
        "\ufeffOur parts, 2026;;\r\n\r\nLicense;Weight [g];File Name;Density (g/cm³);FRICTION;Unit;"
        "Split;Note\r\n"
        "Acme, own;18,0;bolt.stl;;0,3;Millimetres;Test;x\r\n;;;;\r\n;;Größe 2;7,85\r\n",
    ],
    ids=[
        "clean",
        "mac",
        "names",
        "numbers",
        "wide brackets",
        "unseen characters",
        "more rows",
        "excel",
    ],
)
def test_each_form_gives_the_same_facts(text, tmp_path):
    assert read(tmp_path, text) == FACTS


def test_the_most_particular_row_counts_and_a_file_with_none_is_named(tmp_path, capsys):
    files = [Path("a/x.stl"), Path("b/x.stl"), Path("y.stl")]
    facts = read(tmp_path, "file,mass\nx.stl,1\nb/x.stl,2\n", files)
    assert [f.mass for f in facts] == [1, 2, None]
    assert "no row for y.stl" in capsys.readouterr().err
    with pytest.raises(BuildError, match=r"line 2: x.stl is in a and in b"):
        read(tmp_path, "file,mass\nx.stl,1\n", files)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("0.018", "18"), r"line 2: mass is '18', outside .* `mass \(g\)`"),
        (CLEAN.replace("7850", "7.85"), r"line 3: density .* `density \(g/cm3\)`"),
        (CLEAN.replace("0.018", "1.250 g"), "could be 1.25 or 1250"),
        (CLEAN.replace("0.018", "#DIV/0!"), "line 2: mass is '#DIV/0!'"),
        (CLEAN.replace("0.018", "-1"), "positive"),
        (CLEAN.replace("0.018,", "0.018,2700"), "not both"),
        (CLEAN.replace("0.018", "0,018"), "line 2: it has more cells"),
        (CLEAN.replace("mm", "yards"), "units is 'yards'"),
        (CLEAN.replace("bolt.stl", "blot.stl"), "line 2: no file given is 'blot.stl'"),
        (CLEAN + "BOLT.stl,2\n", "line 2: line 4 gives bolt.stl other values"),
        (CLEAN.replace("\n", "\n,(g)\n", 1), "line 2: put a unit in its column's heading"),
        ("file,Masse\nbolt.stl,1\n", "none of the columns mass"),
        ("file,mass,weight (g)\nbolt.stl,1,1000\n", "two columns mass"),
    ],
    ids=lambda value: value[-10:],
)
def test_what_is_unclear_is_refused_by_its_line(text, cause, tmp_path):
    with pytest.raises(BuildError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,licence\nbolt,© Müller GmbH", "line 2: .*ller GmbH', under 'licence'"),
        ("file,mass\nbolt,1\nGröße 2,1", "line 3: .* under 'file'"),
        ("file,friction,density (g/cm³)\nbolt,0.3,7.85", "under 'density"),
    ],
)
def test_a_fact_in_windows_1252_is_refused_and_not_garbled(text, cause, tmp_path):
    with pytest.raises(BuildError, match=f"{cause}.*save the table as UTF-8"):
        read(tmp_path, text, encoding="cp1252")


def test_a_note_in_windows_1252_does_no_harm(tmp_path):
    facts = read(tmp_path, "file,mass,Prüfer\nbolt,1,Müller", FILES[:1], "cp1252")
    assert facts == [PartFacts(mass=1)]
