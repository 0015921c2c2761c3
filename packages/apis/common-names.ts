import { wordSet } from '../runtime/word-set.js'

// Names that are also ordinary words, places or abbreviations are left out: Mark, Grace, Victoria, Park, Ben.

export const GIVEN_NAMES = wordSet(`
  aaron abdul abigail adam aditya adrian ahmad ahmed aiden aisha akira alan albert alejandro alessandro alex alexander
  alexandra alexei alfred alice alicia alison amanda amelia amir amit amy ananya andrea andreas andrew andy angela anil
  anita anna anne anthony antoine antonio arjun arthur ashley barbara beatriz benjamin bernard beth betty bob brandon
  brenda brian bruce bruno camille carl carla carlos carmen carol caroline catherine charles charlie chiara chloe chris
  christina christine christopher claire clara claudia cynthia daniel daniela dave david deborah deepak dennis diana
  diane diego dieter dmitri donald donna dorothy douglas dylan edward elena eli elijah elisa elizabeth ellen emily emma
  eric erik erika erin ethan eugene evelyn fatima felix fernando fiona francesca francesco francisco francois fred
  gabriel gabriela gary george gildong giovanni giulia giuseppe gloria greg gregory hana hannah hans harold harry haruto
  hassan heidi helen helmut henrik henry hiroshi hugo hussein ian ibrahim igor ingrid irene irina isaac isabel isabella
  ivan jacob jacques jake james jamie jane janet jason javier jeff jeffrey jennifer jenny jeremy jerry jessica jiho jill
  jim jisoo jiwoo joan joanna joao joe johann john jonas jonathan jorge jose josé joseph josh joshua joyce juan judith
  judy julia julian julie jürgen justin karen karl kate katherine kathleen katie keith kelly kenji kenneth kevin
  kimberly klaus kyle larry lars laura lauren lena leonardo liam linda lisa lorenzo louis louise luca lucas lucia lucy
  luis lukas luke mallory manuel marco marcus margaret maria maría marie mario marta martha martin mary mateo matt matteo
  matthew maya megan mehmet melissa mia michael michelle miguel mike minho minji minjun minsu mohamed mohammed monica
  muhammad mustafa nadia nancy natalia natalie natasha nathan neha nicholas nicolas nicole nina noah olga oliver olivia
  omar oscar pablo pamela paolo patricia patrick paul paula pedro peggy peter petra philip pierre piotr pooja priya
  rachel rafael rahul raj rajesh ralph ravi raymond rebecca ricardo richard robert roberto roger ronald ruth ryan sabine
  sally samantha samuel sandra sanjay sara sarah scott sean sebastian seojun seoyeon sergei sharon shirley simon sofia
  sophia sophie stefan stephanie stephen steve steven susan sven takashi taro teresa thomas tim timothy tina tom tony
  tyler ursula valentina vanessa vikram vincent vladimir walter wendy william wolfgang yuki yusuf zachary zoe`)

export const FAMILY_NAMES = wordSet(`
  adams ali allen anderson andersson becker bianchi campbell carter chen choi clark collins davies davis doe
  dubois dupont edwards evans fernandez fischer garcia garcía gomez gonzalez gupta hansen harris hernandez hoffmann huang
  ivanov jackson jensen johansson johnson jones jung kang khan kim kowalski kumar lee lewis liu lopez martinez meyer
  miller mitchell moore morris mueller müller murphy mustermann nakamura nelson nguyen novak okafor patel perez petrov
  phillips ramirez roberts robinson rodriguez rossi sanchez santos sato schmidt schneider sharma silva singh smith
  stewart takahashi tanaka taylor thompson torres walker wang watanabe weber williams wilson wright yamada yang yoon zhang`)
