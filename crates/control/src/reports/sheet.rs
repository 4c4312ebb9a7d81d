//! CSV that a spreadsheet opens safely.

use std::fmt::{Display, Write};

pub struct Sheet {
    writer: csv::Writer<Vec<u8>>,
    cell: String,
}

impl Sheet {
    pub fn new(header: &[&str]) -> Self {
        let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
        writer.write_record(header).expect("memory takes every write");
        Self { writer, cell: String::new() }
    }

    pub fn add(&mut self, row: &[&dyn Display]) {
        for value in row {
            self.cell.clear();
            write!(self.cell, "{value}").expect("memory takes every write");
            // Keeps a spreadsheet from running it as a formula. No figure of ours is negative, so none is touched.
            if self.cell.starts_with(['\t', '\r', '\n']) || self.cell.trim_start().starts_with(['=', '+', '-', '@']) {
                self.cell.insert(0, '\'');
            }
            self.writer.write_field(&self.cell).expect("memory takes every write");
        }
        self.writer.write_record(None::<&[u8]>).expect("every row is as long as the header");
    }

    pub fn finish(self) -> Vec<u8> {
        self.writer.into_inner().expect("memory takes every write")
    }
}
