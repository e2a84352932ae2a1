import shutil

import numpy as np
import pytest
from osgeo import gdal

from support import Outcome, layer_metadata, paint, write_raster

NAME = "S2A_MSIL2A_20230514T104621_N0509_R051_T31VEG_20230514T170859"
GRANULE = "GRANULE/L2A_T31VEG_A041220_20230514T104623"
BANDS = ("B02", "B03", "B04", "B08")
IMAGES = [f"{GRANULE}/IMG_DATA/R10m/T31VEG_20230514T104621_{band}_10m" for band in BANDS]
PRODUCT = f"""<?xml version="1.0"?>
<n1:Level-2A_User_Product xmlns:n1="https://psd-14.sentinel2.eo.esa.int/PSD/User_Product_Level-2A.xsd">
<n1:General_Info><Product_Info><PRODUCT_START_TIME>2023-05-14T10:46:21.024Z</PRODUCT_START_TIME>
<PRODUCT_URI>{NAME}.SAFE</PRODUCT_URI>
<PRODUCT_TYPE>S2MSI2A</PRODUCT_TYPE><Query_Options><PRODUCT_FORMAT>SAFE_COMPACT</PRODUCT_FORMAT></Query_Options>
<Product_Organisation><Granule_List><Granule>{"".join(f"<IMAGE_FILE>{name}</IMAGE_FILE>" for name in IMAGES)}
</Granule></Granule_List></Product_Organisation></Product_Info></n1:General_Info></n1:Level-2A_User_Product>"""
TILE = """<?xml version="1.0"?>
<n1:Level-2A_Tile_ID xmlns:n1="https://psd-14.sentinel2.eo.esa.int/PSD/S2_PDI_Level-2A_Tile_Metadata.xsd">
<n1:General_Info><SENSING_TIME metadataLevel="Standard">2023-05-14T10:53:48.1Z</SENSING_TIME></n1:General_Info>
<n1:Geometric_Info><Tile_Geocoding><HORIZONTAL_CS_CODE>EPSG:32631</HORIZONTAL_CS_CODE>{}
</Tile_Geocoding></n1:Geometric_Info></n1:Level-2A_Tile_ID>""".format(
    "".join(
        f'<Size resolution="{size}"><NROWS>{2400 // size}</NROWS><NCOLS>{2400 // size}</NCOLS></Size>'
        f'<Geoposition resolution="{size}"><ULX>500000</ULX><ULY>6650000</ULY></Geoposition>'
        for size in (10, 20, 60)
    )
)


@pytest.mark.parametrize("entry", [".SAFE", ".SAFE/MTD_MSIL2A.xml", ".zip"])
def test_a_safe_product_opens_by_any_of_its_names(entry, tmp_path, exact_detector):
    product = tmp_path / f"{NAME}.SAFE"
    (product / IMAGES[0]).parent.mkdir(parents=True)
    (product / "MTD_MSIL2A.xml").write_text(PRODUCT)
    (product / GRANULE / "MTD_TL.xml").write_text(TILE)
    values = paint([[120, 100, 25, 5, 0]], (240, 240))[..., 0].astype(np.uint16) * 10 + 1000
    band = write_raster(tmp_path / "band.tif", values, ("EPSG:32631", (500_000, 10, 0, 6_650_000, 0, -10)))
    for name in IMAGES:
        options = ["REVERSIBLE=YES", "QUALITY=100"]
        gdal.Translate(f"{product / name}.jp2", str(band), format="JP2OpenJPEG", creationOptions=options)
    shutil.make_archive(tmp_path / NAME, "zip", tmp_path, product.name)

    outcome = Outcome(tmp_path / f"{NAME}{entry}", tmp_path / "out")
    outcome.output = tmp_path / "out" / f"{NAME}.gpkg"
    (ship,) = outcome.ships
    assert ship.values["length_m"] == pytest.approx(250, abs=15)
    assert ship.values["acquired"].startswith("2023/05/14 10:53:48")
    assert "band names" in layer_metadata(outcome.output)["bands"]

    (product / f"{IMAGES[2]}.jp2").unlink()
    assert "B04" in Outcome(product, tmp_path / "cut.gpkg").errors
