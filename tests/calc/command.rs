//! `rasterkern calc`, and the tests for targets of `proximity`.

use rasterkern::{Device, Size};

use crate::support::{Fixture, Folder, Outcome, Suite, assert_cells, read_band, read_cells};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(types_and_nodata_are_chosen_so_that_no_cell_is_lost);
    suite.on_each_device(windows_and_threads_change_no_cell);
    suite.on_each_device(bands_go_in_turn_unless_one_is_picked);
    suite.once(scaled_cells_stand_for_their_values);
    suite.once(rasters_may_cover_other_ground);
    suite.once(doubts_are_voiced_and_mistakes_refused);
    suite.once(a_test_picks_the_targets_of_proximity);
}

const NAN: f64 = f64::NAN;

#[track_caller]
fn assert_values(actual: &[f64], expected: &[f64]) {
    assert_cells(actual, expected, |a, e| a == e || (a.is_nan() && e.is_nan()));
}

fn types_and_nodata_are_chosen_so_that_no_cell_is_lost(device: &Device) -> Outcome {
    let (folder, plain) = (Folder::new(), Fixture::new(Size::new(3, 1)));
    let with = |nodata| Fixture { nodata: Some(nodata), ..plain };
    with(0.0).write(folder.path("nir.tif"), &[100_u16, 0, 50])?;
    with(0.0).write(folder.path("red.tif"), &[300_u16, 9, 50])?;
    plain.write(folder.path("byte.tif"), &[200_u8, 0, 255])?;
    with(-9999.0).write(folder.path("dem.tif"), &[-9999_i16, 32767, -32768])?;
    with(-9999.0).write(folder.path("float.tif"), &[-9999.0_f32, 0.1, 2.0])?;
    with(0.0).write(folder.path("zero.tif"), &[0.0_f32, 0.1, 2.0])?;
    with(65535.0).write(folder.path("high.tif"), &[65535_u16, 65534, 0])?;
    for (expression, inputs, cell_type, nodata, values) in [
        ("a * 1.0 + 1", "a=high.tif", "Float32", Some(NAN), [NAN, 65535.0, 1.0]),
        ("a / 2", "a=high.tif", "Float32", Some(65535.0), [NAN, 32767.0, 0.0]),
        ("a ^ 2.0", "a=byte.tif", "Float32", None, [40000.0, 0.0, 65025.0]),
        ("(a - b) / (a + b)", "a=nir.tif b=red.tif", "Float32", Some(NAN), [-0.5, NAN, 0.0]),
        ("a * b", "a=byte.tif b=byte.tif", "UInt16", None, [40000.0, 0.0, 65025.0]),
        ("a > 0 & b < 60", "a=byte.tif b=nir.tif", "Byte", Some(255.0), [0.0, NAN, 1.0]),
        ("a > 100", "a=byte.tif", "Byte", None, [1.0, 0.0, 1.0]),
        (
            "if(isnull(a), b, a)",
            "a=dem.tif b=byte.tif",
            "Int16",
            Some(-9999.0),
            [200.0, 32767.0, -32768.0],
        ),
        ("if(a > 0, a, null())", "a=dem.tif", "Int16", Some(-9999.0), [NAN, 32767.0, NAN]),
        ("-a", "a=dem.tif", "Int32", Some(-2147483648.0), [NAN, -32767.0, 32768.0]),
        ("a == 0.1", "a=float.tif", "Byte", Some(255.0), [NAN, 1.0, 0.0]),
        ("a * 0", "a=nir.tif", "Byte", Some(255.0), [0.0, NAN, 0.0]),
        ("a * 0", "a=zero.tif", "Float32", Some(NAN), [NAN, 0.0, 0.0]),
        ("floor(a) * k", "a=float.tif k=-1.5", "Float32", Some(-9999.0), [NAN, 0.0, -3.0]),
        ("round(a / 10)", "a=byte.tif", "Byte", None, [20.0, 0.0, 26.0]),
        ("x()", "--like byte.tif", "Float64", None, [500_015.0, 500_045.0, 500_075.0]),
        ("a * 2", "a=byte.tif --ot Byte --overflow saturate", "Byte", None, [255.0, 0.0, 255.0]),
    ] {
        folder
            .run_on(device, &format!("calc «{expression}» {inputs} -o out.tif --overwrite"))
            .succeeds_without_warning();
        let band = read_band(folder.path("out.tif"), 1)?;
        assert_eq!(
            (&*band.cell_type, format!("{:?}", band.nodata)),
            (cell_type, format!("{nodata:?}")),
            "{expression}"
        );
        assert_values(&band.values, &values);
    }
    let run = folder.run_on(device, "calc 1/a a=byte.tif -o out.tif --overwrite --json");
    run.warns(&["In 1 cell(s)"]);
    assert_eq!(run.report()["undefined_cells"], 1);
    folder.refuses("calc a*2 a=byte.tif --ot Byte -o new.tif", 1, &["2 cell(s)", "--overflow"]);
    Ok(())
}

fn windows_and_threads_change_no_cell(device: &Device) -> Outcome {
    let (folder, size, mut random) =
        (Folder::new(), Size::new(600, 530), fastrand::Rng::with_seed(1));
    let cells = Vec::from_iter((0..size.cells()).map(|_| random.i16(-1..40)));
    let degrees = Some([10.0, 0.001, 0.0, 60.0, 0.0, -0.001]);
    Fixture {
        nodata: Some(-1.0),
        transform: degrees,
        crs: Some("EPSG:4326"),
        options: &["TILED=YES"],
        ..Fixture::new(size)
    }
    .write(folder.path("a.tif"), &cells)?;
    let run = |name: &str, options: &str| -> Outcome<_> {
        let report = folder.run_on(device, &format!("calc «slope(a) + a[3, -2] / a[-1, 0] + area() * row() + x()» a=a.tif -o {name} --json {options}")).report();
        Ok((read_band(folder.path(name), 1)?.values, report["undefined_cells"].as_u64()))
    };
    let ((whole, count), (pieces, other_count)) =
        (run("whole.tif", "")?, run("pieces.tif", "--memory 1500K --threads 1")?);
    assert_values(&pieces, &whole);
    let at = |index: usize, down: isize, right: isize| {
        let (row, column) = (
            (index / size.width).checked_add_signed(down)?,
            (index % size.width).checked_add_signed(right)?,
        );
        cells.get(row * size.width + column).copied().filter(|&it| it >= 0)
    };
    let zeros = (0..size.cells())
        .filter(|&it| at(it, -1, 0) == Some(0) && at(it, 0, 0).and(at(it, 3, -2)).is_some());
    assert_eq!([count, other_count], [Some(zeros.count() as u64); 2]);
    Ok(())
}

fn bands_go_in_turn_unless_one_is_picked(device: &Device) -> Outcome {
    let (folder, fixture) = (Folder::new(), Fixture::new(Size::new(2, 1)));
    fixture.write(folder.path("three.tif"), &[1_u8, 2, 10, 20, 100, 200])?;
    fixture.write(folder.path("two.tif"), &[1_u8, 2, 3, 4])?;
    fixture.write(folder.path("one.tif"), &[5_u8, 7])?;
    for (line, expected) in [
        ("«a - a[1] + b» a=three.tif b=one.tif", &[[5.0, 7.0], [14.0, 25.0], [104.0, 205.0]][..]),
        ("«a[3] + b[2][0, 1]» a=three.tif b=two.tif", &[[104.0, NAN]]),
        ("«a + b» a=three.tif b=one.tif --band 2", &[[15.0, 27.0]]),
    ] {
        let report =
            folder.run_on(device, &format!("calc {line} -o out.tif --overwrite --json")).report();
        assert_eq!(report["bands"], expected.len());
        for (values, band) in expected.iter().zip(1..) {
            assert_values(&read_band(folder.path("out.tif"), band)?.values, values);
        }
    }
    folder.refuses("calc a+b a=three.tif b=two.tif -o new.tif", 1, &["3 and 2 bands"]);
    folder.refuses("calc 1+a[4] a=three.tif -o new.tif", 2, &["column 3", "3 band(s)"]);
    Ok(())
}

fn scaled_cells_stand_for_their_values() -> Outcome {
    let folder = Folder::new();
    let dataset = Fixture::new(Size::new(3, 1)).write(folder.path("a.tif"), &[2_i16, 3, 4])?;
    dataset.rasterband(1)?.set_scale(0.1_f32.into())?;
    drop(dataset);
    folder.run("calc «(a == 0.3) + 2 * (a > 0.3) + round(a * 100)» a=a.tif -o out.tif").succeeds();
    assert_eq!(read_band(folder.path("out.tif"), 1)?.values, [20.0, 31.0, 42.0]);
    Ok(())
}

fn rasters_may_cover_other_ground() -> Outcome {
    let (folder, west) = (Folder::new(), Fixture::new(Size::new(2, 1)));
    west.write(folder.path("west.tif"), &[1_u8, 2])?;
    Fixture { transform: Some([500_030.0, 30.0, 0.0, 4_900_000.0, 0.0, -30.0]), ..west }
        .write(folder.path("east.tif"), &[10_u8, 20])?;
    folder
        .run("calc «coalesce(a, b) + x() - 500000» b=east.tif a=west.tif --extent union -o out.tif")
        .succeeds();
    assert_eq!(read_band(folder.path("out.tif"), 1)?.values, [16.0, 47.0, 95.0]);
    folder.refuses("calc a+b a=west.tif b=east.tif -o new.tif", 1, &["--extent", "--resample"]);
    Ok(())
}

fn doubts_are_voiced_and_mistakes_refused() -> Outcome {
    let folder = Folder::new();
    Fixture::new(Size::new(1, 1)).write(folder.path("a=b.tif"), &[6_u8])?;
    folder.run("calc «a & 4» a=a=b.tif -o bits.tif").warns(&["bitand"]);
    folder.run("calc a a=a=b.tif other=a=b.tif -o unused.tif").warns(&["'other'"]);
    folder.run("each a=b.tif -- calc «-a + 1» a={} -o each.tif").succeeds();
    assert_eq!(read_cells::<i16>(folder.path("each.tif"))?, [-5]);
    folder.refuses("calc «$(touch x)» a=a=b.tif -o new.tif", 2, &["column 1"]);
    folder.refuses("calc a plain.tif -o new.tif", 2, &["a=dem.tif"]);
    folder.refuses("calc a a=a=b.tif a=1 -o new.tif", 2, &["another input"]);
    folder.refuses("calc a 2a=a=b.tif -o new.tif", 2, &["start with a letter"]);
    folder.refuses("calc 1 -o new.tif", 2, &["--like"]);
    Ok(())
}

fn a_test_picks_the_targets_of_proximity() -> Outcome {
    let (folder, size, mut random) =
        (Folder::new(), Size::new(700, 300), fastrand::Rng::with_seed(1));
    let cells = Vec::from_iter((0..size.cells()).map(|_| random.i16(-1..2010)));
    Fixture { nodata: Some(-1.0), ..Fixture::new(size) }.write(folder.path("dem.tif"), &cells)?;
    for test in ["a > 2000", "a - a[1, -1] > 1900"] {
        folder
            .run(&format!("calc «if({test}, a, 0)» a=dem.tif -o mask.tif --overwrite"))
            .succeeds();
        folder
            .run("proximity mask.tif -o two.tif --nearest-value two_values.tif --overwrite")
            .succeeds();
        folder.run(&format!("proximity dem.tif --targets «{test}» -o one.tif --nearest-value one_values.tif --memory 4M --overwrite")).succeeds();
        for names in [["one.tif", "two.tif"], ["one_values.tif", "two_values.tif"]] {
            assert_eq!(
                read_cells::<f32>(folder.path(names[0]))?,
                read_cells::<f32>(folder.path(names[1]))?
            );
        }
    }
    folder.refuses("proximity dem.tif --targets a>3000 -o new.tif", 1, &["no cell passes"]);
    folder.refuses("proximity dem.tif --targets dem>3000 -o new.tif", 2, &["only 'a'"]);
    Ok(())
}
