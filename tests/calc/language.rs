//! What the language means, through the library.

use rasterkern::{
    AspectOptions, Calc, Cell, Device, Error, Expression, GeoTransform, Geometry, Grid, Point,
    Size, SlopeOptions, Surface, View, ViewMut,
};

use crate::support::{AWKWARD_SIZES, Outcome, Suite, assert_identical, is_emulated};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(operators_bind_and_round_as_documented);
    suite.on_each_device(integers_keep_every_digit);
    suite.on_each_device(only_undefined_results_are_counted);
    suite.on_each_device(numbers_are_compared_as_they_would_be_stored);
    suite.on_each_device(neighbours_and_places_are_right_at_any_size);
    suite.on_each_device(slopes_have_the_bits_of_the_operations);
    suite.on_each_device(areas_add_up_to_the_globe);
    suite.once(views_may_have_gaps);
    suite.once(mistakes_are_pointed_at);
    suite.once(long_and_deep_expressions_work_or_are_refused);
}

fn row<T: Cell>(device: &Device, cells: &[T]) -> Outcome<Grid<T>> {
    Ok(Grid::from_slice(device, Size::new(cells.len(), 1), cells)?)
}

fn operators_bind_and_round_as_documented(device: &Device) -> Outcome {
    let (two, seven) = (row(device, &[2_u8])?, row(device, &[7_i16])?);
    for (text, value) in [
        ("(a + 1) ^ 2", 9.0),
        ("b / a", 3.5),
        ("-b // a", -4.0),
        ("-b % a", 1.0),
        ("b % -a", -1.0),
        ("-7.5 % a", 0.5),
        ("-a ^ 2", -4.0),
        ("a ** -1", 0.5),
        ("a ^ 3 ^ a", 512.0),
        ("a ^ -a * 4", 1.0),
        ("b - a - 1", 4.0),
        ("b / a * 2", 7.0),
        ("a > 0 & b < 3", 0.0),
        ("(a > 0) & (b > 3)", 1.0),
        ("a > 5 || b > 5 && a", 1.0),
        ("not a > 5", 1.0),
        ("!(a - 2)", 1.0),
        ("b * !a", 0.0),
        ("1 < a < 3", 1.0),
        ("3 > a > 1", 1.0),
        ("1 < b < 3", 0.0),
        ("(a > 1) * b", 7.0),
        ("a > 5 ? 1 : b > 5 ? 2 : 3", 2.0),
        ("where(a - 2, null(), b)", 7.0),
        ("t = b - a; t = t * t; t + 1;", 26.0),
        ("round(b / a) + round(-b / a - 1)", -1.0),
        ("ceil(b / a) * floor(-b / a)", -16.0),
        ("clamp(b, 0, a) + min(b, 9, 3) + max(a, b, 1)", 12.0),
        ("bitand(b, 0b110) + bitor(a, 0x10) + bitxor(b, a)", 29.0),
        ("shift(b, a) + shift(-b, -1)", 24.0),
        ("isin(b, 1, 7) + isin(a, 3)", 1.0),
        ("floor(log10(a * 500))", 3.0),
        ("degrees(atan2(a, a))", 45.0),
        ("cos(a * pi)", 1.0),
        ("hypot(a + 1, a * a)", 5.0),
        ("k * .5e1", 15.0),
    ] {
        let calc = Calc::new(text.parse()?).grid("a", &two).grid("b", &seven).constant("k", 3);
        assert_eq!(calc.compute::<f64>()?.to_vec()?, [value], "{text}");
    }
    Ok(())
}

fn integers_keep_every_digit(device: &Device) -> Outcome {
    const ODD: i64 = (1 << 53) + 1;
    let (a, b, even) = (
        row(device, &[ODD, -ODD])?,
        row(device, &[i32::MAX, i32::MIN + 1])?,
        row(device, &[(ODD - 1) as f64; 2])?,
    );
    let square = i64::from(i32::MAX).pow(2);
    for (text, expected) in [
        ("a + 1", [ODD + 1, 1 - ODD]),
        ("b * b", [square; 2]),
        ("a * a // a", [ODD, -ODD]),
        ("a % 10", [3, 7]),
        ("a * a % 10", [9, 9]),
        ("a > even", [1, 0]),
        ("a == 9007199254740992", [0, 0]),
        ("bitand(a, 3)", [1, 3]),
        ("shift(a, -1)", [ODD / 2, -ODD / 2 - 1]),
        ("max(a, 9007199254740992)", [ODD, ODD - 1]),
        ("if(a > 0, a, 3 ^ 39)", [ODD, 3_i64.pow(39)]),
    ] {
        let calc = Calc::new(text.parse()?).grid("a", &a).grid("b", &b).grid("even", &even);
        assert_eq!(calc.compute::<i64>()?.to_vec()?, expected, "{text}");
    }
    let error = Calc::new("a * a".parse()?).grid("a", &a).compute::<i64>().unwrap_err();
    assert!(matches!(error, Error::Overflow { cells: 2, .. }), "{error}");
    Ok(())
}

fn only_undefined_results_are_counted(device: &Device) -> Outcome {
    const NAN: f32 = f32::NAN;
    let (a, b) = (row(device, &[0.0, NAN, -4.0, f32::INFINITY])?, row(device, &[5_u8; 4])?);
    for (text, expected, undefined) in [
        ("1 / a", [NAN, NAN, -0.25, 0.0], 1),
        ("shift(a / 8, 1)", [0.0, NAN, NAN, NAN], 2),
        ("if(a != 0, 1 / a, 9)", [9.0, NAN, -0.25, 0.0], 0),
        ("if(isnull(a), b, a)", [0.0, 5.0, -4.0, f32::INFINITY], 0),
        ("coalesce(sqrt(a), b)", [0.0, 5.0, 5.0, f32::INFINITY], 0),
        ("log(a) > 0", [NAN, NAN, NAN, 1.0], 2),
        ("if(a < 0, null(), a - a)", [0.0, NAN, NAN, NAN], 1),
        ("b / 0", [NAN; 4], 4),
    ] {
        let mut out = row(device, &[1.0; 4])?;
        let count = Calc::new(text.parse()?)
            .grid("a", &a)
            .grid("b", &b)
            .compute_into(&mut out.view_mut())?;
        assert_identical(&out.to_vec()?, &expected);
        assert_eq!(count, undefined, "{text}");
    }
    for text in ["exp(b * 20)", "exp(b * 200)"] {
        let error = Calc::new(text.parse()?).grid("b", &b).compute::<f32>().unwrap_err();
        assert!(matches!(error, Error::Overflow { cells: 4, .. }), "{error}");
    }
    Ok(())
}

fn numbers_are_compared_as_they_would_be_stored(device: &Device) -> Outcome {
    let (single, double) = (row(device, &[0.1_f32])?, row(device, &[f64::from(0.1_f32)])?);
    for (text, truth) in [
        ("a == 0.1", 1),
        ("0.1 >= a", 1),
        ("a > 0.1", 0),
        ("isin(a, 0.1, 5)", 1),
        ("abs(-a) == 1 / 10", 1),
        ("coalesce(a, 0) <= 0.1", 1),
        ("clamp(a - a, 0.1, 0.9) >= 0.1", 1),
        ("min(a, 0.1) == 0.1", 1),
        ("coalesce(a[1, 0], 0.1) == 0.1", 1),
        ("max(-a, 0.1) >= 0.1", 1),
        ("b == 0.1", 0),
        ("a == b", 1),
        ("a - a >= 1e-60", 0),
        ("a < 1e300", 1),
    ] {
        assert_eq!(
            Calc::new(text.parse()?)
                .grid("a", &single)
                .grid("b", &double)
                .compute::<u8>()?
                .to_vec()?,
            [truth],
            "{text}"
        );
    }
    Ok(())
}

fn neighbours_and_places_are_right_at_any_size(device: &Device) -> Outcome {
    let transform = GeoTransform {
        origin: Point::new(1000.0, 50.0),
        column_step: Point::new(4.0, 3.0),
        row_step: Point::new(6.0, -8.0),
    };
    let geometry = Geometry { transform, surface: Surface::Plane { metres_per_unit: 2.0 } };
    for size in
        AWKWARD_SIZES.into_iter().filter(|size| size.cells() < 1 << 20 || !is_emulated(device))
    {
        let indices = Grid::from_vec(device, size, Vec::from_iter(0..size.cells() as i32))?;
        let check = |text: &str, expected: &dyn Fn(f64, f64) -> f64| -> Outcome {
            let found = Calc::new(text.parse()?)
                .grid("a", &indices)
                .geometry(geometry)
                .compute::<f64>()?
                .to_vec()?;
            let wanted = (0..size.cells())
                .map(|index| expected((index / size.width) as f64, (index % size.width) as f64));
            assert!(found.into_iter().eq(wanted), "{text} on {size}");
            Ok(())
        };
        let (width, height) = (size.width as f64, size.height as f64);
        check("2 * a + 1", &|row, column| 2.0 * (row * width + column) + 1.0)?;
        check("row() * 10000 + col()", &|row, column| row * 1e4 + column)?;
        check("x() * 1e6 + y()", &|row, column| {
            (1005.0 + 4.0 * column + 6.0 * row) * 1e6 + 47.5 + 3.0 * column - 8.0 * row
        })?;
        check("area()", &|_, _| 200.0)?;
        for [down, right] in [[-1.0, 0.0], [0.0, 1.0], [2.0, -33.0], [0.0, 260.0], [-2e9, 2e9]] {
            check(&format!("coalesce(a[{down}, {right}], -1)"), &|row, column| {
                let (row, column) = (row + down, column + right);
                if (0.0..height).contains(&row) && (0.0..width).contains(&column) {
                    row * width + column
                } else {
                    -1.0
                }
            })?;
        }
    }
    Ok(())
}

fn slopes_have_the_bits_of_the_operations(device: &Device) -> Outcome {
    let (size, mut random) = (Size::new(300, 20), fastrand::Rng::with_seed(1));
    let heights = (0..size.cells())
        .map(|_| if random.u8(..20) == 0 { f32::NAN } else { random.f32() * 50.0 });
    let heights = Grid::from_vec(device, size, heights.collect())?;
    let degrees = Geometry {
        transform: GeoTransform::north_up(Point::new(9.0, 70.0), 0.001, 0.001),
        surface: Surface::WGS84,
    };
    for geometry in [Geometry::planar(30.0, 20.0), degrees] {
        let calc = |text: &str| {
            Calc::new(text.parse()?)
                .grid("a", &heights)
                .geometry(geometry)
                .compute::<f32>()?
                .to_vec()
        };
        assert_identical(
            &calc("slope(a)")?,
            &rasterkern::slope(&heights, &SlopeOptions::new(geometry))?.to_vec()?,
        );
        assert_identical(
            &calc("aspect(a)")?,
            &rasterkern::aspect(&heights, &AspectOptions::new(geometry))?.to_vec()?,
        );
    }
    Ok(())
}

fn areas_add_up_to_the_globe(device: &Device) -> Outcome {
    let sphere = Surface::Ellipsoid { semi_major: 1e6, flattening: 0.0, degrees_per_unit: 1.0 };
    // The second grid has rows that are centred on the poles.
    for (surface, north, rows, total) in [
        (Surface::WGS84, 90.0, 180, 510_065_621.724e6),
        (sphere, 90.5, 181, 4e12 * std::f64::consts::PI),
    ] {
        let geometry = Geometry {
            transform: GeoTransform::north_up(Point::new(-180.0, north), 1.0, 1.0),
            surface,
        };
        let mut areas = Grid::filled(device, Size::new(360, rows), 0.0_f64)?;
        Calc::new("area()".parse()?).geometry(geometry).compute_into(&mut areas.view_mut())?;
        assert!((areas.to_vec()?.iter().sum::<f64>() / total - 1.0).abs() < 1e-10);
    }
    Ok(())
}

fn views_may_have_gaps() -> Outcome {
    let (cells, mut out) = ([1_i16, 2, 99, 3, 4], [-1_i32; 6]);
    let view = View::strided(Size::new(2, 2), 3, &cells)?;
    Calc::new("a * 10".parse()?).grid("a", &view).compute_into(&mut ViewMut::strided(
        Size::new(2, 2),
        4,
        &mut out,
    )?)?;
    assert_eq!(out, [10, 20, -1, -1, 30, 40]);
    Ok(())
}

fn mistakes_are_pointed_at() -> Outcome {
    let grid = row(&Device::cpu(), &[1_u8])?;
    for (text, place, words) in [
        ("dem + sqr(2)", (1, 7), "nearest is 'sqrt'"),
        ("2 * deem", (1, 5), "nearest is 'dem'"),
        ("DEM", (1, 1), "nearest is 'dem'"),
        ("x + 1", (1, 1), "nearest is 'x()'"),
        ("logical_and(dem, dem)", (1, 1), "nearest is 'and'"),
        ("b", (1, 1), "only 'dem'"),
        ("höhe = dem;\n höhe +", (2, 8), "it ends"),
        ("(dem + 1", (1, 9), "')'"),
        ("dem 1", (1, 5), "an operator"),
        ("2dem", (1, 1), "'*'"),
        ("if(dem = 1, 2, 3)", (1, 8), "'=='"),
        ("dem = 1", (1, 1), "'=='"),
        ("if(dem, 1)", (1, 1), "takes 3 arguments, not 2"),
        ("dem[0]", (1, 5), "counted from 1"),
        ("dem[2]", (1, 1), "one band"),
        ("t = dem * 2; t[1, 0]", (1, 14), "only an input"),
        ("slope(dem * 2)", (1, 1), "takes an input"),
        ("dem << 2", (1, 5), "shift"),
        ("!dem * 2", (1, 1), "how far"),
        ("1e999", (1, 1), "too large"),
        ("__import__('os')", (1, 12), "no meaning"),
        ("", (1, 1), "it ends"),
    ] {
        let error = text
            .parse()
            .and_then(|it| Calc::new(it).grid("dem", &grid).compute::<f32>())
            .unwrap_err();
        assert!(
            matches!(error, Error::Expression { line, column, .. } if (line, column) == place),
            "{text}: {error}"
        );
        assert!(error.to_string().contains(words), "{text}: {error}");
    }
    let error = "dem + sqr(2)".parse::<Expression>().unwrap_err().to_string();
    assert!(error.ends_with("\n  dem + sqr(2)\n        ^^^"), "{error}");
    Ok(())
}

fn long_and_deep_expressions_work_or_are_refused() -> Outcome {
    let grid = row(&Device::cpu(), &[1_u8])?;
    let value = |text: String| Calc::new(text.parse()?).grid("a", &grid).compute::<f64>()?.to_vec();
    assert_eq!(value("a+".repeat(32767) + "a")?, [32768.0]);
    assert!(value("a+".repeat(32768) + "a").unwrap_err().to_string().contains("65536"));
    assert_eq!(value(format!("t=a;{}t", "t=t+t;".repeat(1000)))?, [1000_f64.exp2()]);
    for (open, close) in
        [("(", ")"), ("abs(", ")"), ("--", ""), ("a^", ""), ("0?0:", ""), ("a|a&a<2+a*(", ")")]
    {
        let nested =
            |levels: usize| value(format!("{}a{}", open.repeat(levels), close.repeat(levels)));
        let most = if open == "--" { 100 } else { 200 };
        assert_eq!(nested(most)?, [1.0], "{open}");
        assert!(nested(most + 1).unwrap_err().to_string().contains("200 levels"), "{open}");
    }
    Ok(())
}
