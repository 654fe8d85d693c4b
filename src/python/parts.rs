//! The steps that the parts of a divided cloud take. What travels between them is plain arrays.

use std::collections::BTreeMap;

use ndarray::{Array2, ArrayView2};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::{How, Matrix, Table, Vector, index_list};
use crate::base::points::matrix;
use crate::parts::{
    Bin, Border, Bounds, Cut, Narrowed, Partition, Question, Reach, Referrals, Selection, Split,
    Window,
};

type SplitFields = (usize, f64, usize);
type Sides = Vec<[f64; 2]>;
type Keys = (u128, u128);
/// For each part, one question a row: the centre, then the radius and the hops.
type QuestionTables<'py> = BTreeMap<usize, Table<'py, f64>>;

#[pyfunction]
pub fn partition(
    sample: Matrix,
    weights: PyReadonlyArray1<f64>,
    parts: usize,
) -> PyResult<Vec<SplitFields>> {
    let partition = Partition::from_sample(sample.as_array(), weights.as_slice()?, parts)?;
    Ok(partition.splits().iter().map(|one| (one.axis, one.value, one.parts_below)).collect())
}

#[pyfunction]
pub fn share_out<'py>(
    py: Python<'py>,
    splits: Vec<SplitFields>,
    chunk: Matrix,
    first_row: usize,
    must_be_finite: bool,
) -> PyResult<Vec<(Table<'py, f64>, Vector<'py, i64>)>> {
    let to_split = |(axis, value, parts_below)| Split { axis, value, parts_below };
    let partition = Partition::from_splits(splits.into_iter().map(to_split).collect())?;
    let chunk = chunk.as_array();
    let shares = py.detach(|| partition.share_out(chunk, first_row, must_be_finite))?.into_iter();
    Ok(shares.map(|share| (share.points.into_pyarray(py), index_list(py, share.rows))).collect())
}

#[pyfunction]
pub fn bounds(py: Python, points: Matrix) -> Sides {
    let points = points.as_array();
    py.detach(|| Bounds::of(points).0)
}

#[pyfunction]
pub fn halo_questions<'py>(
    py: Python<'py>,
    points: Matrix,
    number: usize,
    boxes: Vec<Sides>,
    reach: (u8, usize),
    how: How,
) -> PyResult<QuestionTables<'py>> {
    let (points, boxes, reach) = (points.as_array(), to_boxes(boxes), to_reach(reach));
    let referrals =
        how.run(py, |run| Border::new(points, number, &boxes, reach, run)?.questions(run))?;
    Ok(question_tables(py, referrals))
}

/// For the questions of each asker, the rows of its halo and the referrals.
#[pyfunction]
pub fn halo_answers<'py>(
    py: Python<'py>,
    points: Matrix,
    number: usize,
    boxes: Vec<Sides>,
    reach: (u8, usize),
    asked: Vec<(usize, Matrix)>,
    how: How,
) -> PyResult<Vec<(Vector<'py, i64>, QuestionTables<'py>)>> {
    let (points, boxes, reach) = (points.as_array(), to_boxes(boxes), to_reach(reach));
    let asked: Vec<_> = asked.iter().map(|(asker, table)| (*asker, table.as_array())).collect();
    let answers: Vec<_> = how.run(py, |run| {
        let border = Border::new(points, number, &boxes, reach, run)?;
        asked.iter().map(|&(asker, table)| border.answer(asker, &questions(table), run)).collect()
    })?;
    let answers = answers.into_iter();
    Ok(answers.map(|one| (index_list(py, one.rows), question_tables(py, one.referrals))).collect())
}

/// One bin a row: its count, then the two halves of its first key and of its last.
#[pyfunction]
pub fn cut_tally<'py>(
    py: Python<'py>,
    values: PyReadonlyArray1<f64>,
    rows: PyReadonlyArray1<i64>,
    window: Keys,
) -> PyResult<Table<'py, u64>> {
    let pairs = with_rows(values.as_slice()?, rows.as_slice()?);
    let bins = py.detach(|| Window { first: window.0, last: window.1 }.tally(pairs));
    let cells = bins.into_iter().flat_map(|Bin { count, keys: Window { first, last } }| {
        [count, (first >> 64) as u64, first as u64, (last >> 64) as u64, last as u64]
    });
    Ok(matrix(cells.collect(), 5).into_pyarray(py))
}

/// The cut after the `count` lowest values. `tally(window)` joins all parts' `cut_tally`.
#[pyfunction]
pub fn find_cut(count: u64, tally: &Bound<PyAny>) -> PyResult<(f64, u64)> {
    let key = |high: u64, low: u64| u128::from(high) << 64 | u128::from(low);
    let mut selection = Selection::lowest(count);
    loop {
        let window = (selection.window.first, selection.window.last);
        let table: PyReadonlyArray2<u64> = tally.call1((window,))?.extract()?;
        let bins = table.as_slice()?.as_chunks::<5>().0.iter().map(|cells| Bin {
            count: cells[0],
            keys: Window { first: key(cells[1], cells[2]), last: key(cells[3], cells[4]) },
        });
        match selection.narrow(bins)? {
            Narrowed::Open(narrower) => selection = narrower,
            Narrowed::Found(cut) => return Ok((cut.value, cut.last_row)),
        }
    }
}

#[pyfunction]
pub fn cut_keeps<'py>(
    py: Python<'py>,
    values: PyReadonlyArray1<f64>,
    rows: PyReadonlyArray1<i64>,
    cut: (f64, u64),
) -> PyResult<Vector<'py, bool>> {
    let cut = Cut { value: cut.0, last_row: cut.1 };
    let pairs = with_rows(values.as_slice()?, rows.as_slice()?);
    Ok(pairs.map(|(value, row)| cut.keeps(value, row)).collect::<Vec<_>>().into_pyarray(py))
}

#[pyfunction]
pub fn free_memory() -> u64 {
    crate::base::memory::free_memory()
}

fn with_rows(values: &[f64], rows: &[i64]) -> impl Iterator<Item = (f64, u64)> {
    values.iter().zip(rows).map(|(&value, &row)| (value, row as u64))
}

fn to_boxes(boxes: Vec<Sides>) -> Vec<Bounds> {
    boxes.into_iter().map(Bounds).collect()
}

fn to_reach((hops, count): (u8, usize)) -> Reach {
    Reach { hops, count }
}

fn questions(table: ArrayView2<f64>) -> Vec<Question> {
    let question = |mut center: Vec<f64>| {
        let (hops, radius) = (center.pop()?, center.pop()?);
        Some(Question { center, radius, hops: hops as u8 })
    };
    table.outer_iter().filter_map(|row| question(row.to_vec())).collect()
}

fn question_tables(py: Python<'_>, referrals: Referrals) -> QuestionTables<'_> {
    let table = |questions: Vec<Question>| -> Array2<f64> {
        let columns = questions[0].center.len() + 2;
        let row = |one: Question| one.center.into_iter().chain([one.radius, one.hops.into()]);
        matrix(questions.into_iter().flat_map(row).collect(), columns)
    };
    referrals.into_iter().map(|(part, asked)| (part, table(asked).into_pyarray(py))).collect()
}
