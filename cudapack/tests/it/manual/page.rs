//! As much of Markdown as the manual's tests need.

use std::path::{Path, PathBuf};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub struct Page {
    /// From the top of the repository.
    pub path: PathBuf,
    pub sections: Vec<Section>,
}

/// A heading, and what stands before the next one.
#[derive(Default)]
pub struct Section {
    pub title: String,
    pub prose: String,
    pub blocks: Vec<Block>,
}

pub struct Block {
    /// What follows the opening fence.
    pub info: String,
    pub text: String,
}

impl Page {
    /// The README, then the pages in `docs/`.
    pub fn all() -> Vec<Self> {
        let docs = std::fs::read_dir(repository().join("docs")).unwrap().flatten();
        let mut paths: Vec<_> = docs.map(|page| Path::new("docs").join(page.file_name())).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
        paths.sort();
        ["README.md".into()].into_iter().chain(paths).map(Self::read).collect()
    }

    pub fn read(path: PathBuf) -> Self {
        let text = std::fs::read_to_string(repository().join(&path)).unwrap();
        let mut sections = vec![Section::default()];
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            let section = sections.last_mut().unwrap();
            if let Some(info) = line.strip_prefix("```") {
                let code: Vec<_> = lines.by_ref().take_while(|line| *line != "```").collect();
                section.blocks.push(Block { info: info.into(), text: code.join("\n") + "\n" });
            } else if line.starts_with('#') {
                let title = line.trim_start_matches(['#', ' ']).into();
                sections.push(Section { title, ..Section::default() });
            } else {
                section.prose.extend([line, " "]);
            }
        }
        Self { path, sections }
    }
}

impl Section {
    /// The fragment that GitHub gives the heading.
    pub fn anchor(&self) -> String {
        let kept = self.title.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    }

    pub fn code_spans(&self) -> impl Iterator<Item = &str> {
        self.prose.split('`').skip(1).step_by(2)
    }

    pub fn links(&self) -> impl Iterator<Item = &str> {
        self.prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0))
    }

    /// The blocks that run.
    pub fn scripts(&self) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter(|block| block.info == "sh").map(|block| &*block.text)
    }

    /// The name and text of each block that is a whole file.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.blocks.iter().filter_map(|block| {
            let name = block.text.lines().next()?.strip_prefix("// ")?;
            (!name.contains(' ')).then_some((name, &*block.text))
        })
    }
}
