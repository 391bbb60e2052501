//! Monthly means from January on, rounded to 1 °C and 10 mm. They follow published climate tables,
//! most of them the national weather services' normals for 1991 to 2020, as others have reprinted them.

pub struct City {
    /// The city's English name, its Chinese name, and then other spellings.
    pub names: &'static [&'static str],
    /// The offset without summer time, which is close enough to determine the date.
    pub hours_from_utc: i64,
    pub high: [i8; 12],
    pub low: [i8; 12],
    pub precipitation_mm: [u16; 12],
}

pub const CITIES: [City; 9] = [
    City {
        names: &["Beijing", "北京"],
        hours_from_utc: 8,
        high: [2, 6, 13, 21, 27, 31, 32, 31, 27, 19, 10, 4],
        low: [-7, -4, 2, 9, 15, 20, 23, 22, 16, 9, 1, -5],
        precipitation_mm: [0, 10, 10, 20, 40, 70, 170, 110, 50, 30, 10, 0],
    },
    City {
        names: &["Shanghai", "上海"],
        hours_from_utc: 8,
        high: [8, 10, 14, 20, 25, 28, 32, 32, 28, 23, 17, 11],
        low: [2, 4, 7, 12, 17, 22, 26, 26, 22, 17, 11, 5],
        precipitation_mm: [70, 60, 90, 70, 80, 180, 150, 210, 90, 60, 50, 40],
    },
    City {
        names: &["Chengdu", "成都"],
        hours_from_utc: 8,
        high: [10, 12, 16, 22, 26, 28, 30, 30, 25, 21, 16, 11],
        low: [3, 5, 9, 13, 17, 20, 22, 22, 19, 15, 10, 5],
        precipitation_mm: [10, 10, 20, 50, 80, 110, 220, 230, 120, 40, 20, 10],
    },
    City {
        names: &["Hong Kong", "香港", "xianggang"],
        hours_from_utc: 8,
        high: [19, 19, 22, 26, 29, 31, 32, 31, 31, 28, 25, 20],
        low: [15, 15, 18, 21, 25, 27, 27, 27, 26, 24, 20, 16],
        precipitation_mm: [30, 40, 80, 150, 290, 490, 390, 450, 320, 120, 40, 30],
    },
    City {
        names: &["Taipei", "台北", "臺北", "taibei"],
        hours_from_utc: 8,
        high: [19, 20, 23, 26, 30, 33, 35, 34, 32, 28, 25, 21],
        low: [14, 14, 16, 19, 23, 25, 27, 26, 25, 22, 20, 16],
        precipitation_mm: [90, 140, 160, 150, 240, 350, 230, 340, 320, 150, 80, 90],
    },
    City {
        names: &["Singapore", "新加坡", "xinjiapo"],
        hours_from_utc: 8,
        high: [31, 32, 32, 32, 32, 32, 31, 31, 32, 32, 31, 31],
        low: [24, 25, 25, 25, 26, 26, 25, 25, 25, 25, 25, 24],
        precipitation_mm: [220, 110, 150, 160, 160, 140, 150, 150, 120, 170, 250, 330],
    },
    City {
        names: &["Tokyo", "东京", "東京", "dongjing"],
        hours_from_utc: 9,
        high: [10, 11, 14, 19, 24, 26, 30, 31, 28, 22, 17, 12],
        low: [1, 2, 5, 10, 15, 19, 22, 24, 20, 15, 9, 4],
        precipitation_mm: [60, 60, 120, 130, 140, 170, 160, 150, 220, 230, 100, 60],
    },
    City {
        names: &["London", "伦敦", "倫敦", "lundun"],
        hours_from_utc: 0,
        high: [8, 9, 12, 15, 18, 22, 24, 23, 20, 16, 12, 9],
        low: [3, 3, 4, 6, 9, 12, 14, 14, 12, 9, 5, 3],
        precipitation_mm: [60, 50, 40, 40, 50, 50, 50, 50, 50, 70, 70, 60],
    },
    City {
        names: &["Sydney", "悉尼", "xini"],
        hours_from_utc: 10,
        high: [27, 27, 26, 24, 21, 18, 18, 19, 22, 23, 24, 26],
        low: [20, 20, 18, 15, 12, 10, 9, 10, 12, 15, 17, 18],
        precipitation_mm: [90, 130, 120, 110, 100, 140, 80, 80, 60, 70, 90, 70],
    },
];
